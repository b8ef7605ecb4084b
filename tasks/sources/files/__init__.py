"""The one reader of users' files.

A file is opened (`formats`), its `header` and `columns` are found, and its `layout` says where the data lies. A `table`
gives that data the names of its fields, whose `dates` and `numbers` are then read. `prices`, `series`, `universe`,
`positions` and `news` add what is particular to each kind, and `source` reads all the files of a run.
"""
