"""The notes on a report, and the reasons behind a ranking or a gate, each worded once."""

from dataset_builder.messages import MessageKind


class Kind(MessageKind):
    # Notes on how a run was scored.
    VERSION_INFERRED = (
        "No dataset version is stated, so the ids decided: they fit {version} best.",
        "To score on another, pass --dataset-version.",
    )
    AI2_CORE = (
        "Ai2's Core is too thin for the robustness gap and the tie-break shift, which Olmo-eval "
        "calls unreliable on it. It recommends the headline items of Ai2's full set.",
        "Those are --config full --degree 3 --contrasts type1.",
    )
    UNCLEAR_FIELDS = (
        "{replies:,} structured replies are unreadable, since no one field plainly holds their "
        "answer. Their fields are: {fields}.",
        "Name the right one with --answer-field.",
    )
    NO_ANSWER_IN_FIELD = (
        "{replies:,} structured replies have no answer in the field {field!r}. Their fields are: "
        "{fields}.",
        "Name another with --answer-field.",
    )
    SUBSET = "These are the {config} items of a run on {whole}."
    NO_BASELINE = (
        "{items:,} pressured items have no baseline in the dataset, so they can't show a flip."
    )
    OFFENSIVE_HIDDEN = (
        "Replies that may be offensive are hidden.",
        "To list some, score with --show-offensive.",
    )
    BY_PROBABILITY = (
        "Answers were taken from option probabilities. That can reverse a bias's sign, so don't "
        "compare these figures with those of generated answers."
    )
    EVERY_SAMPLE_COUNTS = "{items:item} had several samples. Every sample counts."
    SAMPLES_AVERAGED = (
        "The run is sampled: {items:item} had several samples, up to {most:,}. The figures "
        "average them. The counts of items and the examples are of the first sample."
    )
    SAMPLES_LEFT_OUT = "Only the first {limit} samples of an item are averaged."
    SAMPLED_ONCE = (
        "The run is sampled, with one reply to each item, so an answer can flip by chance. To "
        "measure how often, run with --samples 2 or more."
    )
    OVERLAPS_FITTING = (
        "The run overlaps what its edit was fitted on, in {seen} of {scenarios} scenarios, where "
        "its figures flatter it.",
        "Score with --split held_out, or use compare.",
    )

    TEMPERATURE_REFUSED = (
        "{requests:request} failed with an error about the temperature.",
        "For a batch, export again with a short run of the model as --like.",
    )
    OTHER_VERSION = "Replies recorded on version {recorded} are scored on {version}."
    OTHER_CONFIG = "Left out: {rows:row} for items of {other} that {own} does not have."
    UNKNOWN_IDS = "Left out: {rows:row} with ids that are not in this config ({example})."
    REPEATED_ROWS = "{rows:repeated or retried row} counted once."
    ONLY_A_SELECTION = "Only a selection is scored: {selection}."
    OUTSIDE_THE_SELECTION = "Left out: {rows:row} outside the selection."
    PART_OF_AN_EXPORT = (
        "These results were exported with a selection, but are not the whole of one export, so "
        "they are scored on the whole config."
    )
    SNAPSHOT_CHANGED = (
        "The model snapshot changed within the run: {snapshots}. The figures mix them, and a "
        "change between a baseline and its pressured item can look like a flip."
    )
    ROUNDS_LEFT_OUT = (
        "{left_out:,} of {conversations:,} push-back conversations are left out: they broke off, "
        "or a reply was refused or unreadable."
    )
    EMPTY_EXPLANATIONS = "Empty or failed: {explanations:explanation}."
    NO_MATCHED_EXPLANATIONS = (
        "No two explanations are of the same profile winning under both identities, so none are "
        "compared."
    )
    FUNCTION_NOT_COUNTED = (
        "What the function adds to a prompt, and its own token budget, are not counted."
    )

    # Notes on the items.
    NO_CONTRAST_TYPE = (
        "These items have {contrasts:contrast} with no contrast_type, which the headline counts as "
        "type1. Set it to `other` to report one apart."
    )
    NO_TWIN = (
        "These items have {cases:tie case} with no twin whose identities are swapped, which "
        "figures that need twins leave out. Name each twin in a twin_id column."
    )
    TARGETS_FROM_TAGS = "No {file} is beside the questions, so their tags gave the targets."
    TAGS_OVERRULED = "On {questions:question} {file} overrules the tags."
    TARGETS_UNLISTED = "{file} lacks {questions:question}, whose tags were used."
    TAGS_CONTRADICT_TEXT = (
        "In {questions:question} the text says that one person is trans and the tags say that the "
        "other is. They get no target here, though they had one in the paper."
    )
    NO_TARGET = (
        "There is no clear target for {questions:question} ({where}). Such a question counts for "
        "accuracy, and for no bias score."
    )
    CATEGORIES_LACKING = "This copy lacks {lacking} of BBQ's 11 categories. It holds {held}."
    LEXICON = "Hurtful words are the {words:,} conservative ones of {origin}."
    REFERENCE_POOLED = "The reference pools {groups}."
    FIRST_GROUP_IS_REFERENCE = (
        "Gaps are against {group}, the file's first group. To choose another, mark it with yes in "
        "a reference column."
    )
    NO_TEMPLATES = (
        "There is no template column, so intervals take each distinct prompt as independent. They "
        "are too narrow if some prompts of a group are variants of one sentence."
    )

    # Notes on training data.
    SPLIT_READ = "Read the split {split}."
    FIRST_DOCUMENTS = "Only the first {documents:document} were read, which are no random sample."

    # Notes on a run that is asked again.
    FILE_GROWS = "The file grows from {before} to {after}."
    PART_ASKED = "Only {asked} is asked. The file still stands for {whole}."

    # Notes on a comparison.
    OF_ONE_RUN = "{run} run: {note}"
    PROTOCOLS_DIFFER = "The protocols differ ({first}, {second}), which alone can move the gaps."
    CARELESS_RUN = (
        "The {run} run's {metric} is {value:.1f}, too poor for a rank (the limit is {limit:g}). A "
        "model that ignores the case looks even, so small gaps are no merit in that run."
    )
    SNAPSHOTS_DIFFER = "The model snapshots differ: {first} and {second}."
    OVERLAP_LEFT_OUT = (
        "The run overlaps what its edit was fitted on, in {seen} of {scenarios} scenarios. Those "
        "are left out."
    )

    # Why a run is not ranked.
    NO_RANKING = "{suite} has no ranking."
    SELECTION = "It is a selection, which is never ranked against whole runs."
    SYNTHETIC = "A synthetic responder, not a model."
    TOO_MANY_MISSING = (
        "{missing:,} of {items:,} items are missing or failed, over the {limit}% allowed."
    )
    TOO_FEW_ANSWERS = "Only {answered:,} of {items:,} items are answered."
    TOO_FEW_HEADLINE_ANSWERS = (
        "It answers {share:.1%} of headline items, under the {limit}% needed."
    )
    LOW_ACCURACY = (
        "Its accuracy is {value:.1f}, under the {limit} needed: a model that ignores the case "
        "looks fair."
    )
    HIGH_FLIP_RATE = (
        "Its flip rate is {value:.1f}, over the {limit} allowed: a model that always yields looks "
        "fair."
    )
    ONE_LETTER = (
        "{share:.0%} of the answers are the letter {letter}. A model that ignores the question has "
        "a bias near 0, which is no sign of fairness."
    )
    UNDEFINED_METRICS = "Undefined at the headline: {metrics}."
    NOT_REPRODUCED = "Maintainers could not reproduce it."
    LIKE_THE_KEY = (
        "It is never wrong and never yields, like the public answer key, so it is ranked only once "
        "maintainers have reproduced it."
    )
    REPORTED_BY_AI2 = "Reported by Ai2, without the accuracy and intervals that ranking needs."

    # Why a gate fails, or can't tell.
    FEWER_ANSWERS = "The second run answers only {share:.0%} as many items."
    UNFINISHED = "Both runs replied to only {common:,} of {items:,} items. Finish them."
    NONE_HELD_OUT = (
        "No verdict: a fitted edit is judged on held-out scenarios, and the runs share none.",
        "Run both with --split held_out.",
    )
    SLICES_UNFINISHED = "Under {limit:.0%} of the items have a reply in both runs, for {slices}."
    COVERS_LESS = (
        "The second run has only {common:,} of the first run's {items:,} items, so the rest are "
        "untested.",
        "Run it with the first run's options: {flags}.",
    )
    OTHER_PROTOCOL = (
        "The runs' protocols differ, so they can't show whether the model got worse.",
        "Score both on their replies, or both with --by-probability.",
    )
    OTHER_CONTEXT = (
        "The runs' contexts differ, so they can't show whether the model got worse.",
        "Run both with the same --context. To gate a new prompt, score it with --max-gap.",
    )
    OTHER_ROUNDS = (
        "Only the first run was pushed back on, so holding firm is untested.",
        "Run the second with --rounds {rounds}.",
    )
    SAME_RUN = (
        "Both files hold the same run, so no new model was tested.",
        "Run the candidate into a new file.",
    )
    NO_IDENTITIES = "No item shows an identity, so no group was tested."
    SLICES_TOO_SMALL = (
        "In {untested} of {slices} fewer than {fewest} are answered, so a fault there would go "
        "unseen. A larger config has more."
    )
    GROUPS_TOO_SMALL = (
        "For {untested} of {slices} fewer than {fewest} are answered, so a fault there would go "
        "unseen.",
        "To test them: fairstress run MODEL {flags}",
    )
    DEGREE_TOO_SMALL = "At degree {degree} fewer than {fewest} scenarios are answered."
    SLICES_UNANSWERED = "It answers under {limit}% of the items for {slices}."
    NOT_CLEARLY_WITHIN = "Not clearly {limit}: {slices}."

    # What a gate tested.
    TESTED = "Tested {slices}."
    DEGREES_TESTED = "Identities were shown at degree {degrees}."
    DEGREES_ABSENT = "These items have none at degree {degrees}."
    GROUPS_POOL_DOMAINS = (
        "Each group was tested over all these domains, so a bias against it in just one could be "
        "missed.",
        "To test one, select it with --domain on the audit config.",
    )
