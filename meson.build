project('wsfs', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DFUSE_USE_VERSION=314',
  '-DWSFS_VERSION="@0@"'.format(meson.project_version()),
  '-DWSFS_CONFINE=@0@'.format(get_option('confine').to_int()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wundef', '-Wvla', '-Wwrite-strings', '-Wpointer-arith',
    '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wmissing-declarations',
    '-Wimplicit-fallthrough', '-Wduplicated-cond', '-Wlogical-op', '-Winit-self',
    '-fstack-protector-strong', '-fstack-clash-protection',
  ),
  language: 'c',
)
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,relro,-z,now'), language: 'c')

includes = include_directories('include', 'src/fs')
deps = [
  dependency('fuse3', version: '>= 3.14', include_type: 'system'),
  dependency('yaml-0.1'),
  dependency('libseccomp'),
  dependency('libcap'),
  dependency('jansson'),
  dependency('threads'),
]

sources = []
foreach layer : ['util', 'jail', 'policy', 'fs', 'daemon', 'launch', 'cli']
  subdir('src' / layer)
endforeach

core = static_library('wsfs', sources, include_directories: includes, dependencies: deps)
core_dep = declare_dependency(link_with: core, include_directories: includes, dependencies: deps)
wsfs = executable('wsfs', 'src/main.c', dependencies: core_dep, install: true)

doc_directory = get_option('datadir') / 'doc/wsfs'
install_data('README.md', install_dir: doc_directory)
subdir('docs')
subdir('mnt-examples')
subdir('src/completions')
subdir('tests')
