"""Everything that is made from a run's record: JSON, HTML, FHIR and video."""
