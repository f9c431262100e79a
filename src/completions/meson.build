install_data('wsfs.bash', rename: 'wsfs',
             install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('wsfs.zsh', rename: '_wsfs',
             install_dir: get_option('datadir') / get_option('zsh_completions'))
