package qupath.ext.sectio.client.engine;

/** The systems for which every library of the engine has a wheel. */
enum Platform {
    WINDOWS("windows-x86_64"),
    MACOS("macos-aarch64"),
    LINUX("linux-x86_64"),
    LINUX_ARM("linux-aarch64");

    private final String uvName;

    Platform(String uvName) {
        this.uvName = uvName;
    }

    /** Returns uv's name for a Python. The processor is part of it, so a 32-bit or emulated one is passed over. */
    String python(String version) {
        return "cpython-" + version + "-" + uvName;
    }

    boolean isLinux() {
        return this == LINUX || this == LINUX_ARM;
    }
}
