// Texture and surface instructions, on objects. Each becomes one intrinsic.
#include "ir/intrinsic.h"
#include "ir/texture_form.h"
#include "ptx/lower/asynchronous/operands.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Intrinsic;
using ir::MipChoice;
using ir::TextureForm;

TextureForm take_geometry(Statement& s) {
  static constexpr TextureForm kForms[] = {{.axes = 1},
                                           {.axes = 2},
                                           {.axes = 3},
                                           {.axes = 1, .layered = 1},
                                           {.axes = 2, .layered = 1},
                                           {.axes = 3, .cube = 1},
                                           {.axes = 3, .layered = 1, .cube = 1}};
  if (s.take_one_of({"2dms", "a2dms"})) s.unsupported("a multisample texture");
  return kForms[s.expect_one_of({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"})];
}

// The first `count` elements of a vector that may be padded to four.
void append(Statement& s, std::vector<Value>& values, const Operand& vector, size_t count) {
  const bool is_padded = vector.is(OperandKind::Vector) && vector.count == 4;
  for (const Operand& element : s.elements(vector, is_padded ? 4 : count).first(count)) {
    values.push_back(
        s.read_element(element, element.is(OperandKind::Float64) ? DataType::F32 : DataType::B32));
  }
}

// From [object] or [object, coordinates].
std::vector<Value> read_place(Statement& s, const Operand& place, TextureForm form) {
  if (!place.is(OperandKind::Address) || place.count == 0) s.invalid("expected [object, ...]");
  const std::span<const Operand> parts = place.elements();
  if (parts.size() == 3 || !parts[0].is(OperandKind::Register)) {
    s.unsupported("a texture, sampler or surface reference (use an object)");
  }
  if (parts.size() != (form.axes == 0 ? 1 : 2)) s.invalid("wrong number of parts in [...]");
  std::vector<Value> values{s.read(parts[0], DataType::B64)};
  if (form.axes > 0) append(s, values, parts[1], form.layered + form.axes);
  return values;
}

// The operands from `next` on are the optional offsets and depth reference.
void sample(Statement& s, TextureForm form, std::vector<Value> operands, size_t next,
            DataType result) {
  s.expect_operands(next, next + 2);
  if (next < s.operand_count() && s[next].is(OperandKind::Vector)) {
    if (form.cube) s.invalid("a cubemap takes no offsets");
    form.has_offsets = 1;
    append(s, operands, s[next++], form.axes);
  }
  if (next < s.operand_count()) s.unsupported("a depth comparison in a texture");
  form.gives_halves = result == DataType::F16 || result == DataType::F16x2;
  std::vector<Value> texel =
      s.call(Intrinsic::sample_texture, std::move(operands), {.texture = form});
  if (result == DataType::F16x2) {
    const auto pack = [&](Value low, Value high) { return s.bit_or(low, s.shl(high, imm32(16))); };
    texel = {pack(texel[0], texel[1]), pack(texel[2], texel[3])};
  }
  const auto [target, is_resident] = s.split(s[0]);
  s.write_vector(target, untyped(bits_of(result)), texel);
  s.write_optional(is_resident, DataType::Pred, ir::imm_pred(true));  // there are no sparse arrays
}

TextureForm take_surface_form(Statement& s, DataType type) {
  if (s.take("p")) s.unsupported("a formatted surface access (.p)");
  s.expect("b");
  TextureForm form = take_geometry(s);
  if (form.cube) s.invalid("the faces of a cubemap surface are layers");
  s.take_one_of({"ca", "cg", "cs", "cv", "wb", "wt"});
  form.boundary = static_cast<ir::Boundary>(s.expect_one_of({"trap", "clamp", "zero"}));
  const uint32_t elements = s.take_vector_size();
  if (elements > 4 || elements * bytes_of(type) > 16) s.invalid("the vector is too long");
  form.element_size = bytes_of(type);
  form.elements = elements;
  s.expect_operands(2);
  return form;
}

DataType take_surface_type(Statement& s) {
  return s.type({DataType::B8, DataType::B16, DataType::B32, DataType::B64});
}

}  // namespace

void lower_tex(Statement& s) {
  const auto mip = static_cast<MipChoice>(s.take_one_of({"base", "level", "grad"}).value_or(0));
  TextureForm form = take_geometry(s);
  const DataType result =
      s.type({DataType::U32, DataType::S32, DataType::F32, DataType::F16, DataType::F16x2});
  s.expect(result == DataType::F16x2 ? "v2" : "v4");
  if (result == DataType::F16 || result == DataType::F16x2) s.require(53, 42);
  form.integer_coordinates = s.type({DataType::S32, DataType::F32}) == DataType::S32;
  if (form.cube && form.integer_coordinates) s.invalid("a cubemap takes .f32 coordinates");
  if (mip == MipChoice::Gradient && form.integer_coordinates) {
    s.unsupported("gradients with integer coordinates");
  }
  form.mip = mip;

  std::vector<Value> operands = read_place(s, s[1], form);
  size_t next = 2;
  if (mip == MipChoice::Level) append(s, operands, s[next++], 1);
  if (mip == MipChoice::Gradient) {
    append(s, operands, s[next++], form.axes);
    append(s, operands, s[next++], form.axes);
  }
  sample(s, form, std::move(operands), next, result);
}

void lower_tld4(Statement& s) {
  TextureForm form = take_geometry(s);
  if (form.axes != 2 && !form.cube) s.invalid("only two dimensions and cubemaps can be gathered");
  form.gathers = 1;
  form.gathered_channel = s.expect_one_of({"r", "g", "b", "a"});
  s.expect("v4");
  const DataType result = s.type({DataType::U32, DataType::S32, DataType::F32});
  s.type({DataType::F32});
  sample(s, form, read_place(s, s[1], form), 2, result);
}

void lower_texture_query(Statement& s) {
  const bool has_level = s.name() == "txq" && s.take("level");
  if (s.take_one_of({"channel_data_type", "channel_order", "normalized_coords", "memory_layout",
                     "force_unnormalized_coords", "filter_mode", "addr_mode_0", "addr_mode_1",
                     "addr_mode_2"})) {
    s.unsupported("a query of a format or a sampler");
  }
  if (s.take_one_of({"array_size", "num_mipmap_levels", "num_samples"}))
    s.unsupported("a query that CUDA's driver refuses too; only width, height and depth work");
  TextureForm form;
  form.query = static_cast<ir::TextureQuery>(s.expect_one_of({"width", "height", "depth"}));
  s.type({DataType::B32});
  s.expect_operands(has_level ? 3 : 2);
  std::vector<Value> operands = read_place(s, s[1], form);
  operands.push_back(has_level ? s.read(s[2], DataType::B32) : imm32(0));
  s.write(s[0], DataType::B32,
          s.call(Intrinsic::query_texture, std::move(operands), {.texture = form})[0]);
}

// It holds only for references, and a kernel that takes the address of one does not launch.
void lower_istypep(Statement& s) {
  s.expect_one_of({"texref", "samplerref", "surfref"});
  s.expect_operands(2);
  s.read_any(s[1], DataType::U64);
  s.write_predicate(s[0], ir::imm_pred(false));
}

void lower_suld(Statement& s) {
  const DataType type = take_surface_type(s);
  const TextureForm form = take_surface_form(s, type);
  const std::vector<Value> values =
      s.call(Intrinsic::load_surface, read_place(s, s[1], form), {.texture = form});
  s.write_vector(s[0], type, values, Fit::Wider);
}

void lower_sust(Statement& s) {
  const DataType type = take_surface_type(s);
  const TextureForm form = take_surface_form(s, type);
  std::vector<Value> operands = read_place(s, s[0], form);
  for (const Value value : s.read_vector(s[1], form.elements, type, Fit::Wider)) {
    operands.push_back(value);
  }
  s.call(Intrinsic::store_surface, std::move(operands), {.texture = form});
}

void lower_sured(Statement& s) {
  // In the order of ir::Combine.
  const auto combine =
      static_cast<ir::Combine>(s.expect_one_of({"add", "min", "max", "and", "or"}));
  const DataType type = s.type(
      {DataType::U32, DataType::S32, DataType::B32, DataType::U64, DataType::S64, DataType::B64});
  const TextureForm form = take_surface_form(s, type);
  if (form.elements != 1) s.invalid("a reduction takes no vector");
  std::vector<Value> operands = read_place(s, s[0], form);
  operands.push_back(s.read(s[1], type, Fit::Wider));
  s.call(Intrinsic::reduce_surface, std::move(operands),
         {.texture = form, .element = element_in_memory(type)});
  s.last().combine = combine;
  s.last().order = ir::Order::Relaxed;
}

}  // namespace softwarp::ptx::lower
