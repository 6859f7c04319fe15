from ctcfusion.cli import main

main(prog_name="ctcfusion")
