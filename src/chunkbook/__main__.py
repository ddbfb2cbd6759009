from chunkbook.cli import main

main()
