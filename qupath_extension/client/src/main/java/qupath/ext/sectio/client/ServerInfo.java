package qupath.ext.sectio.client;

import java.util.List;

/**
 * What a server offers.
 *
 * @param devices the best first
 */
public record ServerInfo(String version, List<Model> models, List<String> devices) {

    /** Returns the names of the models for one task. */
    public List<String> modelNames(Task task) {
        return models.stream().filter(model -> model.task() == task).map(Model::name).toList();
    }
}
