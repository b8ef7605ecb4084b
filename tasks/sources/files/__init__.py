"""The one reader of users' files.

A file is opened as a sheet (`formats`), and its `header`, its `columns` and the `body` of its data are found. A `table`
gives that data the names of its fields, whose `dates` and `numbers` are then read. `prices`, `series`, `universe`,
`positions` and `news` add what is particular to each kind, and `source` reads all the files of a run.
"""
