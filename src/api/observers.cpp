// Chooses the observer that the environment asks for.
#include "api/observers.h"

namespace softwarp::api {

device::Observer* make_observer() { return nullptr; }

}  // namespace softwarp::api
