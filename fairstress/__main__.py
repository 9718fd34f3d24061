from fairstress.cli import main

main()
