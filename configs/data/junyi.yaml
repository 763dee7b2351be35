# Junyi's problem log, whose exercises are its skills. Give its exercise table as data.graph.
defaults: [file]

columns: {skill: exercise, item: false, time: time_done, duration: time_taken}
