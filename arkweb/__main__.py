from arkweb.cli import main

main()
