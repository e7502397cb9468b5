// The source file from which the prelude is precompiled.
