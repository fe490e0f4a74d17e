"""From raw rows to numbers whose distances mean something: nominal and missing values, scaling, images."""
