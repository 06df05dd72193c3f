from evenscore.cli.main import main

main()
