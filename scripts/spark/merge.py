"""Merge LLVM profiles on Apache Spark, as an ordered tree of profweld merges.

spark-submit scripts/spark/merge.py --profweld PATH -o OUT INPUT... [-- MERGE FLAGS]
"""

import sys

from profweld_spark.command import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
