parallelism*: !one [2, 0, 1]
activeDeadlineSeconds*: 100
ttlSecondsAfterFinished*: !one [0, 60]
suspend*: !one [true, false]
backoffLimit*: !one [0, 3]
