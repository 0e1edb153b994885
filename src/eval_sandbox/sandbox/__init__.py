"""Where a trial happens: workspace, processes, confinement, mocks."""
