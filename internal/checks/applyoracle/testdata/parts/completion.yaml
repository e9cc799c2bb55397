!one
- {}
- {completions: 3, completionMode*: NonIndexed}
- {completions: 3, completionMode: Indexed, backoffLimitPerIndex*: 1, successPolicy*: {rules: [{succeededCount: 1}]}}
- podFailurePolicy: {rules: !first [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}, {action: FailJob, onExitCodes: {operator: In, values: [1]}}]}
- podReplacementPolicy: !one [Failed, TerminatingOrFailed]
