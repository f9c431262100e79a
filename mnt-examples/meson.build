service = configure_file(
  input: 'systemd/wsfs@.service',
  output: 'wsfs@.service',
  command: ['sed', '-e', 's|^ExecStart=|&@0@/|'.format(get_option('prefix') / get_option('bindir')),
            '@INPUT@'],
  capture: true,
)
foreach manager : ['system', 'user']
  install_data(service, install_dir: 'lib/systemd' / manager)
endforeach
install_data('systemd/state.conf', install_dir: 'lib/systemd/system/wsfs@.service.d')

install_subdir('.', strip_directory: true, install_dir: doc_directory / 'examples',
               exclude_files: ['meson.build', 'quickstart', 'build-static', 'install-packages'])
