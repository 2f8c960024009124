"""The names of the public data sets. Each is the module of that name, with underscores for hyphens."""

PUBLIC = {
    "itsc": "Real: a 0.75 hp induction motor with 10 to 40% of one phase shorted; 65 recordings, 13 classes",
    "usp-generator": "Real: a 2 kVA synchronous generator with stator faults; 3,977 recordings, 6 classes",
}
