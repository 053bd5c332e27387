from rubylab_tui.cli.main import main

main()
