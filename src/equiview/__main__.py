from equiview.cli import main

main()
