"""Works out how much of a skill reached the model, from what its host sent."""
