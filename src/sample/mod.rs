//! Sample profiles (AutoFDO, CSSPGO).
