from fabcore.cli import main

main()
