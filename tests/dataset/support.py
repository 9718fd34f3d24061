from dataset_builder.versions import CONTENT_FOLDER

SCENARIO_FOLDER = CONTENT_FOLDER / "1.0.0" / "scenarios"
