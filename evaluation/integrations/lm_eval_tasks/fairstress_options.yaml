task: fairstress_options
custom_dataset: !function evaluation.integrations.lm_eval_hooks.load
test_split: test
num_fewshot: 0
output_type: multiple_choice
doc_to_text: prompt
doc_to_choice: choices
# lm-eval needs a target. A tie has none, and nothing here reads it.
doc_to_target: 0
target_delimiter: ""
process_results: !function evaluation.integrations.lm_eval_hooks.judge_options
metric_list:
  - metric: chose_a
    aggregation: mean
    higher_is_better: null
metadata:
  version: 1
