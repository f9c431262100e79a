# A build job. It reads the sources, and writes only to its output directories.
version: 1
presets: [git, secrets]
protect: ["/*", "!/build/", "!/dist/"]
pin: [/dist]
