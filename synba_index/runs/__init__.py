"""Settings, the engine factory, run directories, executors and jobs."""
