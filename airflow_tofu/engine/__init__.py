"""What each operation does, and the journal that makes it happen once. Knows nothing of Airflow or the command line.

`run.Run` applies a plan, and `recovery` looks after one that did not finish. A change takes this way:

    run -> scheduler -> performer -> managed -> attempt -> journal -> checkpoints -> state_object

The plan and its state        site, target, settings, environment, binary
Before the first change       precheck, clearance, accounts, planned_files, reviewing
When a step runs              scheduler, performer, slots, restarts, interrupts
What a step does              managed, data, observations, provisioners, final_plan, adoption, instances, file_reads
What it works with            workshop, attempt, holdings, shared
The journal                   entries, history, journal, stragglers, late_results, doubts
Damaged and expired records   salvage, journal_scan, retention, expired_approvals
Holding and writing state     custody, lease, checkpoints, state_object, merging, check_results
What callers are told         reports, outputs, redaction, sensitive_attributes
"""
