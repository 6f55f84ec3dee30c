// The tables in models/ are installed beside these headers. Finding them in a checkout too means
// that the header-only core needs a single include path in both.
#pragma once

#if __has_include("../models/architectures.hpp")
#include "../models/architectures.hpp"
#else
#include "../../../models/architectures.hpp"
#endif
