format: 2
name: tickets
labels: [account, billing, bug, delivery, other]
descriptions:
  bug: something is broken
abstain: other
sources:
  files: {train: tickets.csv, target: label}
