format: 2
name: tickets
labels: [billing, bug]
sources:
  files: {train: tickets.csv, target: label}
