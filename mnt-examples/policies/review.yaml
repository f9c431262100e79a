# A reviewer or a scanner that you do not trust: it changes nothing, and sees neither secrets nor
# submodules.
version: 1
read_only: true
symlinks: deny
presets: [secrets, gitlinks]
hide: [/.git]
seal: [/data]
