// Clang's CUDA header includes this file of cuRAND's. This one is found when cuRAND is absent.
