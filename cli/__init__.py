"""The command line. No compiler logic lives here."""
