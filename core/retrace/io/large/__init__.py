"""Files that are too large to fetch, which Spark parses into the tables that an upload gives."""
