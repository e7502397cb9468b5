// cuBLASLt's handles, and its descriptors with their attributes.
#include "libraries/dense/cublaslt/descriptors.h"

#include <atomic>
#include <cstring>
#include <span>

#include "libraries/common/handles.h"

namespace softwarp::libraries::dense::cublas {
namespace {

struct LightHandle {};

struct Attribute {
  int id;
  size_t offset, size;
};

// By number, since not every toolkit has every name.
#define SOFTWARP_AT(id, member) \
  Attribute { id, offsetof(Self, member), sizeof(Self::member) }

template <class Self>
std::span<const Attribute> attributes() {
  if constexpr (std::is_same_v<Self, Layout>) {
    static constexpr Attribute kAll[] = {
        SOFTWARP_AT(0, type),    SOFTWARP_AT(1, order),        SOFTWARP_AT(2, rows),
        SOFTWARP_AT(3, columns), SOFTWARP_AT(4, ld),           SOFTWARP_AT(5, count),
        SOFTWARP_AT(6, stride),  SOFTWARP_AT(7, plane_offset), SOFTWARP_AT(8, has_pointers)};
    return kAll;
  } else if constexpr (std::is_same_v<Self, Description>) {
    static constexpr Attribute kAll[] = {
        SOFTWARP_AT(0, compute),      SOFTWARP_AT(1, scale_type),
        SOFTWARP_AT(2, pointer_mode), SOFTWARP_AT(3, transa),
        SOFTWARP_AT(4, transb),       SOFTWARP_AT(5, transc),
        SOFTWARP_AT(6, fill),         SOFTWARP_AT(7, epilogue),
        SOFTWARP_AT(8, bias),         SOFTWARP_AT(10, bias_stride),
        SOFTWARP_AT(11, aux),         SOFTWARP_AT(12, aux_ld),
        SOFTWARP_AT(13, aux_stride),  SOFTWARP_AT(14, alpha_stride),
        SOFTWARP_AT(15, sm_count),    SOFTWARP_AT(17, a_scale),
        SOFTWARP_AT(18, b_scale),     SOFTWARP_AT(19, c_scale),
        SOFTWARP_AT(20, d_scale),     SOFTWARP_AT(21, d_amax),
        SOFTWARP_AT(22, aux_type),    SOFTWARP_AT(23, aux_scale),
        SOFTWARP_AT(24, aux_amax),    SOFTWARP_AT(25, accumulates_fast),
        SOFTWARP_AT(26, bias_type),   SOFTWARP_AT(31, a_scaling),
        SOFTWARP_AT(32, b_scaling),   SOFTWARP_AT(33, c_scaling),
        SOFTWARP_AT(34, d_scaling),   SOFTWARP_AT(35, aux_scaling),
        SOFTWARP_AT(36, out_scale),   SOFTWARP_AT(37, out_scaling),
        SOFTWARP_AT(38, emulation)};
    return kAll;
  } else if constexpr (std::is_same_v<Self, Transform>) {
    static constexpr Attribute kAll[] = {SOFTWARP_AT(0, scale_type), SOFTWARP_AT(1, pointer_mode),
                                         SOFTWARP_AT(2, transa), SOFTWARP_AT(3, transb)};
    return kAll;
  } else if constexpr (std::is_same_v<Self, Preference>) {
    static constexpr Attribute kAll[] = {
        SOFTWARP_AT(0, search_mode),       SOFTWARP_AT(1, most_workspace),
        SOFTWARP_AT(3, reduction_schemes), SOFTWARP_AT(5, a_alignment),
        SOFTWARP_AT(6, b_alignment),       SOFTWARP_AT(7, c_alignment),
        SOFTWARP_AT(8, d_alignment),       SOFTWARP_AT(9, most_waves),
        SOFTWARP_AT(12, implementations)};
    return kAll;
  } else if constexpr (std::is_same_v<Self, Algorithm>) {
    static constexpr Attribute kAll[] = {
        SOFTWARP_AT(0, id),        SOFTWARP_AT(1, tile),        SOFTWARP_AT(2, splits),
        SOFTWARP_AT(3, reduction), SOFTWARP_AT(4, swizzling),   SOFTWARP_AT(5, option),
        SOFTWARP_AT(6, stages),    SOFTWARP_AT(7, inner_shape), SOFTWARP_AT(8, cluster_shape)};
    return kAll;
  } else {
    static constexpr Attribute kAll[] = {
        SOFTWARP_AT(0, strategy),         SOFTWARP_AT(1, special_values),
        SOFTWARP_AT(2, mantissa_control), SOFTWARP_AT(3, mantissa_bits),
        SOFTWARP_AT(4, mantissa_offset),  SOFTWARP_AT(5, mantissa_bits_used)};
    return kAll;
  }
}

template <class Descriptor>
std::span<std::byte> field(const void* storage, int id) {
  auto* bytes = reinterpret_cast<std::byte*>(&descriptor<Descriptor>(storage));
  for (const Attribute& attribute : attributes<Descriptor>()) {
    if (attribute.id == id) return {bytes + attribute.offset, attribute.size};
  }
  reject("there is no such attribute");
}

// A size of 0 asks for the size.
void give(std::span<const std::byte> value, void* buffer, size_t size, size_t* written) {
  require(size == 0 ? written != nullptr : buffer != nullptr && size == value.size());
  if (size != 0) std::memcpy(buffer, value.data(), size);
  if (written != nullptr) *written = value.size();
}

template <class Descriptor>
void get(const void* storage, int id, void* buffer, size_t size, size_t* written) {
  give(field<Descriptor>(storage, id), buffer, size, written);
}

template <class Descriptor>
void set(void* storage, int id, const void* buffer, size_t size) {
  const std::span<std::byte> bytes = field<Descriptor>(storage, id);
  if (size != bytes.size()) reject("the size is not that of the attribute");
  std::memcpy(bytes.data(), &in(static_cast<const std::byte*>(buffer)), size);
}

Layout make(Layout*, Type type, uint64_t rows, uint64_t columns, int64_t ld) {
  return {.type = type, .rows = rows, .columns = columns, .ld = ld};
}
Description make(Description*, int compute, Type scale_type) {
  return {.compute = compute, .scale_type = scale_type};
}
Transform make(Transform*, Type scale_type) { return {.scale_type = scale_type}; }
template <class Descriptor>
Descriptor make(Descriptor*) {
  return {};
}

template <class Descriptor, class... Arguments>
void initialize(void* storage, size_t size, Arguments... arguments) {
  require(size >= sizeof(Descriptor), CUBLAS_STATUS_ALLOC_FAILED);
  auto* place = static_cast<Descriptor*>(storage);
  out(place) = make(place, arguments...);
}

// A program may copy the whole of the header's type.
template <class Descriptor>
union Storage {
  Descriptor descriptor{};
  cublasLtMatmulDescOpaque_t largest;
};

template <class Descriptor, class... Arguments>
void create(void** made, Arguments... arguments) {
  auto storage = std::make_unique<Storage<Descriptor>>();
  initialize<Descriptor>(storage.get(), sizeof(Descriptor), arguments...);
  require_host_pointer(made);
  *made = storage.release();
}

template <class Descriptor>
void destroy(void* storage) {
  if (storage == nullptr) return;
  static_cast<volatile uint32_t&>(descriptor<Descriptor>(storage).tag) = 0;
  delete static_cast<Storage<Descriptor>*>(storage);
}

static_assert(sizeof(Layout) <= sizeof(cublasLtMatrixLayoutOpaque_t));
static_assert(sizeof(Description) <= sizeof(cublasLtMatmulDescOpaque_t));
static_assert(sizeof(Preference) <= sizeof(cublasLtMatmulPreferenceOpaque_t));
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

}  // namespace

#define SOFTWARP_LT(name, ...)                                               \
  SOFTWARP_GUARDED_("cublasLt" #name, label_##name, softwarp_cublasLt##name, \
                    std::remove_pointer_t<decltype(&__VA_ARGS__)>, &__VA_ARGS__)
#define SOFTWARP_ATTRIBUTES(name, Descriptor)       \
  SOFTWARP_LT(name##GetAttribute, get<Descriptor>); \
  SOFTWARP_LT(name##SetAttribute, set<Descriptor>)
// The other arguments are the types that it is made from.
#define SOFTWARP_DESCRIPTOR(name, Descriptor, ...)                                     \
  SOFTWARP_LT(name##Create, create<Descriptor __VA_OPT__(, ) __VA_ARGS__>);            \
  SOFTWARP_LT(name##Init_internal, initialize<Descriptor __VA_OPT__(, ) __VA_ARGS__>); \
  SOFTWARP_LT(name##Destroy, destroy<Descriptor>);                                     \
  SOFTWARP_ATTRIBUTES(name, Descriptor)
SOFTWARP_DESCRIPTOR(MatrixLayout, Layout, Type, uint64_t, uint64_t, int64_t);
SOFTWARP_DESCRIPTOR(MatmulDesc, Description, int, Type);
SOFTWARP_DESCRIPTOR(MatrixTransformDesc, Transform, Type);
SOFTWARP_DESCRIPTOR(MatmulPreference, Preference);
SOFTWARP_DESCRIPTOR(EmulationDesc, Emulation);
SOFTWARP_ATTRIBUTES(MatmulAlgoConfig, Algorithm);

SOFTWARP_ENTRY(cublasLtMatmulAlgoCapGetAttribute, const void* algorithm, int id, void* buffer,
               size_t size, size_t* written) {
  descriptor<Algorithm>(algorithm);
  uint64_t value = 0;
  size_t width = 4;
  switch (id) {
    case CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES:
      value = 1;
      break;
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK:
      value = 0x1f;
      break;
    case CUBLASLT_ALGO_CAP_EPILOGUE_MASK:
      value = 0x3ff;
      break;
    case CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS:
      value = CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA, width = 8;
      break;
    // These are lists, and empty.
    case CUBLASLT_ALGO_CAP_TILE_IDS:
    case CUBLASLT_ALGO_CAP_STAGES_IDS:
      width = size = 0;
      break;
    default:
      require(id >= 0 && id <= CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT);
  }
  size_t ignored = 0;
  give(std::as_bytes(std::span(&value, 1)).first(width), buffer, size,
       written ? written : &ignored);
}

SOFTWARP_ENTRY(cublasLtCreate, cublasLtHandle_t* handle) {
  require_host_pointer(handle);
  api::services::current_device();
  *handle = Handles<LightHandle>::make<cublasLtHandle_t>();
}
SOFTWARP_ENTRY(cublasLtDestroy, cublasLtHandle_t handle) {
  require(Handles<LightHandle>::remove(handle) != nullptr);
}

SOFTWARP_PLAIN_ENTRY(size_t, cublasLtGetVersion) { return version_for(13); }
SOFTWARP_PLAIN_ENTRY(size_t, cublasLtGetVersion_so12) { return version_for(12); }
SOFTWARP_PLAIN_ENTRY(size_t, cublasLtGetCudartVersion) { return CUDA_VERSION; }
SOFTWARP_PLAIN_ENTRY(size_t, cublasLtGetCudartVersion_so12) { return 12090; }
SOFTWARP_ENTRY_AS(cublasLtGetProperty, get_property, 13);
SOFTWARP_ENTRY(cublasLtGetProperty_so12, libraryPropertyType which, int* value) {
  get_property(12, which, value);
}
SOFTWARP_PLAIN_ENTRY(const char*, cublasLtGetStatusName, int status) { return status_name(status); }
SOFTWARP_PLAIN_ENTRY(const char*, cublasLtGetStatusString, int status) {
  return status_text(status);
}

// With one algorithm there is nothing to cache, but the setting is kept.
static std::atomic<size_t> cache_capacity = 8192;
SOFTWARP_ENTRY(cublasLtHeuristicsCacheGetCapacity, size_t* capacity) {
  out(capacity) = cache_capacity;
}
SOFTWARP_ENTRY(cublasLtHeuristicsCacheSetCapacity, size_t capacity) { cache_capacity = capacity; }
// There is no log, so it is off.
SOFTWARP_ENTRY(cublasLtLoggerForceDisable) {}

}  // namespace softwarp::libraries::dense::cublas
