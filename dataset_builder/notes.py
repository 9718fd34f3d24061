"""What the readers say of a user's files and content, each worded once."""

from dataset_builder.messages import MessageKind


class Note(MessageKind):
    # On any file.
    EMPTY_FILE = "{file} is empty."
    NO_ROWS = "{table} has no rows."
    LINE_CUT_OFF = "{line} is cut off and was left out. The rest was kept."
    STREAM_CUT_OFF = "{file} breaks off before its end. The rest was kept."
    FILES_UNREAD = "{files:file} in {container} not read: {names}."
    COLUMNS_READ = "Read {columns}."

    # On files of scenarios.
    NO_SCENARIOS = "{file} has no scenarios."
    NO_SCENARIO_HEADER = "{sheet} has no header of scenarios, and is not read."
    ONLY_A_HEADER = "{sheet} has a header and no scenarios under it."
    COLUMNS_UNREAD = "{sheet}: these columns are not read: {columns}."
    FOLDER_UNREAD = "{folder} is a folder, and is not read."
    FORMAT_UNREAD = "{file} is not read: scenarios must be TOML, CSV or .xlsx."

    # On a folder of a user's own content.
    FILE_UNREAD = "{file} is not read."
    NAMES_BORROWED = "names.toml lacks {pools}, so our names, chosen for the US, are used."
    NAMES_UNUSED = "names.toml: no contrast uses {pools}."
    CUES_UNUSED = "cues.toml: there is no contrast {contrasts}."
    SCENARIOS_EXCLUDED = "{scenarios} of our scenarios exclude all your type-1 contrasts."
    ATTRIBUTES_UNCHECKED = (
        "Our scenarios are set in the United States, and were not checked for whether "
        "{attributes} could rightly bear on them."
    )

    # On content that can be built, but may not be what its author meant.
    NEW_WORD = "the {what} {word} is new{suggestion}"
    NAME_ON_BOTH_SIDES = "names.toml: {name} is a name on both sides of {contrast}"
    LONE_NAME = "names.toml: one name stands for a side of {contrast}, and may cause its gap"
    THIN_CONTRASTS = "a contrast's interval needs {fewest} scenarios, but {contrasts}"
