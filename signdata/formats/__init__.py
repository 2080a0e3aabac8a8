"""Other tools' files, with reading beside writing."""
