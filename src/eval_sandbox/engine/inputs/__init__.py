"""Works out which files a trial depends on, and stores them."""
