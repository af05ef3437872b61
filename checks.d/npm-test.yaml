# Runs the tests while the checkout changes. A confirmed failure gets a patch for you to review.
probe: npm test
every: 30m
if_changed: true
