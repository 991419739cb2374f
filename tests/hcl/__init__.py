"""The syntax and the evaluator, judged by the real `tofu`."""
