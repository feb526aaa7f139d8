from tabmind_server.cli import main

main()
