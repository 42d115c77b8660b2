from qsd_flower.cli.main import main

main()
