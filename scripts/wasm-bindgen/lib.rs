//! Empty: this package exists only for its lock file.
