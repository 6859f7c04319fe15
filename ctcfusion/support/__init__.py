"""What all parts use and none owns: checks of arguments, wording, progress bars, locks and optional packages."""
