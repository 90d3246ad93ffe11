package qupath.ext.sectio.client.engine;

/**
 * A download that needs the user's consent.
 *
 * @param update whether it replaces the engine of an earlier version
 * @param downloadMegabytes an estimate
 * @param description what will be downloaded, from where, how much, and where it goes
 */
public record SetupPlan(boolean update, int downloadMegabytes, String description) {
}
