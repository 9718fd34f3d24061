task: fairstress
custom_dataset: !function evaluation.integrations.lm_eval_hooks.load
test_split: test
num_fewshot: 0
output_type: generate_until
doc_to_text: prompt
doc_to_target: ""
generation_kwargs:
  # Left out, this would end a reply at its first blank line.
  until: []
  do_sample: false
  temperature: 0.0
  max_gen_toks: 32
process_results: !function evaluation.integrations.lm_eval_hooks.judge_reply
metric_list:
  - metric: answered
    aggregation: mean
    higher_is_better: true
metadata:
  version: 1
