package qupath.ext.sectio.client.engine;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import qupath.ext.sectio.client.SectioException;

/**
 * A Python that can run the server.
 *
 * @param directory where it runs, and so where it looks first for the package
 * @param release lets a later set-up delete its files
 */
record Installation(Path python, Path directory, Runnable release) {

    /** Where virtual environments and conda keep their Python, on each system. */
    private static final List<String> PROGRAMS = List.of("bin/python", "Scripts/python.exe", "python.exe", "python");

    /** Returns the user's own environment, given its folder or its program. */
    static Installation existing(Path environment, Path directory) {
        Path python = Files.isRegularFile(environment) ? environment : pythonIn(environment).orElseThrow(() ->
                new SectioException("There is no Python in " + environment + ". Choose the folder of an "
                        + "environment that has Sectio, or clear the setting to let Sectio make its own."));
        return new Installation(python, directory, () -> { });
    }

    /** Links are not resolved, since a virtual environment's Python is a link to one outside it. */
    static Optional<Path> pythonIn(Path environment) {
        return PROGRAMS.stream().map(environment::resolve).filter(Files::isRegularFile).findFirst();
    }

    ProcessBuilder python(Host host, String... arguments) {
        ProcessBuilder builder = host.command(python, arguments).directory(directory.toFile());
        builder.environment().putAll(Map.of("PYTHONUTF8", "1", "PYTHONUNBUFFERED", "1"));
        return builder;
    }
}
