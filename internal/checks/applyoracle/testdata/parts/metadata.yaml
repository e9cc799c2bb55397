labels*: {tier: !one [web, db], team*: blue}
annotations*: {note: !one [a, b, ""], owner*: me}
