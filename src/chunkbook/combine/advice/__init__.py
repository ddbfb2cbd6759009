"""Working out the options that would settle a refusal. All of this runs only for a build that has failed."""
