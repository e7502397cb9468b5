// Runs every PTX instruction form of a table through the driver API, and records the results or
// checks them against a recording.

#include <cuda.h>

#include <iomanip>
#include <iostream>
#include <memory>

#include "compare.h"
#include "vectors.h"

namespace {

constexpr size_t kFormsPerModule = 64;
constexpr int kMismatchesShown = 3;
constexpr const char* kUsage = R"(usage: isa_check [OPTION...] FILE           check against FILE
       isa_check [OPTION...] --record FILE  write FILE
       isa_check [OPTION...] --show FILE    print the inputs and results in FILE
       isa_check [OPTION...] --ptx          print the kernels
  --forms TABLE     the table of forms (default: forms.txt)
  --only SUBSTRING  take only the lines of the table that contain SUBSTRING
  --every N         take only each Nth of those
  --seed N          seed of the random inputs (default: that of FILE, or 1 when recording))";

enum class Mode { Check, Record, Show, Ptx };

struct Options {
  Mode mode = Mode::Check;
  std::string file, only, table = "forms.txt";
  std::optional<Bits> seed;
  size_t every = 1;
};

Options parse_options(const std::vector<std::string>& args) {
  const std::regex number(R"(\d{1,19})");
  Options options;
  for (size_t i = 0; i < args.size(); ++i) {
    const std::string& arg = args[i];
    const bool has_value = i + 1 < args.size();
    if (arg == "--record")
      options.mode = Mode::Record;
    else if (arg == "--show")
      options.mode = Mode::Show;
    else if (arg == "--ptx")
      options.mode = Mode::Ptx;
    else if (arg == "--forms" && has_value)
      options.table = args[++i];
    else if (arg == "--only" && has_value)
      options.only = args[++i];
    else if (arg == "--seed" && has_value && std::regex_match(args[i + 1], number))
      options.seed = std::stoull(args[++i]);
    else if (arg == "--every" && has_value && std::regex_match(args[i + 1], number))
      options.every = std::max<size_t>(std::stoull(args[++i]), 1);
    else if (arg[0] != '-' && options.file.empty())
      options.file = arg;
    else
      throw std::runtime_error(kUsage);
  }
  if (options.file.empty() != (options.mode == Mode::Ptx)) throw std::runtime_error(kUsage);
  return options;
}

void require(CUresult result, const std::string& step) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuGetErrorName(result, &name);
  throw std::runtime_error(step + " failed: " + (name ? name : std::to_string(result)));
}

// Runs forms on device 0. A form that the driver cannot compile fails only itself.
class Runner {
 public:
  explicit Runner(const std::vector<Form>& forms) : forms_(forms) {
    require(cuInit(0), "cuInit");
    require(cuDeviceGet(&device_, 0), "cuDeviceGet");
    CUcontext context;
    require(cuDevicePrimaryCtxRetain(&context, device_), "cuDevicePrimaryCtxRetain");
    require(cuCtxSetCurrent(context), "cuCtxSetCurrent");
    require(cuMemAlloc(&in_, kMaxOperands * kRows * sizeof(Bits)), "cuMemAlloc");
    require(cuMemAlloc(&out_, kMaxOperands * kRows * sizeof(Bits)), "cuMemAlloc");
    require(cuMemAlloc(&cells_, kRows * kCellBytes), "cuMemAlloc");
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() {
    batch_.reset();
    cuDevicePrimaryCtxRelease(device_);
  }

  // After a kernel has faulted, the driver refuses all further work from this process.
  bool faulted() const { return cuCtxSynchronize() != CUDA_SUCCESS; }

  std::string device_name() const {
    char name[256] = {};
    require(cuDeviceGetName(name, sizeof name, device_), "cuDeviceGetName");
    return name;
  }

  // Call with ascending indices: a module serves the forms that follow the one it was made for.
  Values run(size_t index, const Values& inputs) {
    try {
      if (index >= batch_end_) {
        batch_end_ = std::min(index + kFormsPerModule, forms_.size());
        batch_ = load(index, batch_end_);
      }
      if (batch_) return launch(batch_, index, inputs);
    } catch (const std::runtime_error&) {
      if (faulted()) throw;
      batch_.reset();  // the rest of this batch gets one module for each form
    }
    return launch(load(index, index + 1), index, inputs);
  }

 private:
  struct Unload {
    void operator()(CUmodule module) const { cuModuleUnload(module); }
  };
  using Module = std::unique_ptr<CUmod_st, Unload>;

  Module load(size_t first, size_t last) const {
    CUmodule module;
    const std::string ptx = module_text(forms_, first, last);
    require(cuModuleLoadData(&module, ptx.c_str()), "cuModuleLoadData");
    return Module(module);
  }

  Values launch(const Module& module, size_t index, const Values& inputs) {
    const Form& form = forms_[index];
    Values outputs(form.outputs.size() * kRows, 0xcdcdcdcdcdcdcdcd);  // shows a missing store
    const size_t output_bytes = outputs.size() * sizeof(Bits);
    void* params[] = {&in_, &out_, &cells_};
    CUfunction kernel;
    require(cuModuleGetFunction(&kernel, module.get(), kernel_name(index).c_str()),
            "cuModuleGetFunction");
    require(cuMemcpyHtoD(in_, inputs.data(), inputs.size() * sizeof(Bits)), "cuMemcpyHtoD");
    require(cuMemcpyHtoD(out_, outputs.data(), output_bytes), "cuMemcpyHtoD");
    require(cuLaunchKernel(kernel, 1, 1, 1, kRows, 1, 1, 0, nullptr, params, nullptr),
            "cuLaunchKernel");
    require(cuCtxSynchronize(), "the kernel");
    require(cuMemcpyDtoH(outputs.data(), out_, output_bytes), "cuMemcpyDtoH");
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] &= low_mask(form.outputs[i / kRows].type.bits());
    return outputs;
  }

  const std::vector<Form>& forms_;
  CUdevice device_ = 0;
  CUdeviceptr in_ = 0, out_ = 0, cells_ = 0;
  Module batch_;
  size_t batch_end_ = 0;
};

// One row as text, for example " a=3f800000(1) b=00000007".
std::string describe(const std::vector<Operand>& operands, const Values& values, int row) {
  std::ostringstream text;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Type& type = operands[i].type;
    const Bits value = values[i * kRows + row];
    text << ' ' << operands[i].name << '=' << std::hex << std::setfill('0')
         << std::setw(type.kind == Kind::Pred ? 1 : type.bits() / 4) << value;
    if (type.kind == Kind::Float && type.lanes == 1) text << '(' << type.decode(value) << ')';
  }
  return text.str();
}

void compare(const Form& form, const Values& inputs, const Values& got, const Values& want) {
  std::string shown;
  int wrong = 0;
  for (int row = 0; row < kRows; ++row)
    if (!row_agrees(form, row, inputs, got, want) && ++wrong <= kMismatchesShown)
      shown += "\n " + describe(form.inputs, inputs, row) + "  got" +
               describe(form.outputs, got, row) + "  wanted" + describe(form.outputs, want, row);
  if (wrong > 0)
    throw std::runtime_error(std::to_string(wrong) + " of " + std::to_string(kRows) +
                             " inputs give another result" + shown);
}

void show(const std::vector<Form>& forms, const Vectors& vectors) {
  for (const Form& form : forms) {
    const Values inputs = make_inputs(form, vectors.seed());
    const Values outputs = vectors.find(form, inputs);
    std::cout << form.line << '\n';
    for (int row = 0; row < kRows; ++row)
      std::cout << ' ' << describe(form.inputs, inputs, row) << " ->"
                << describe(form.outputs, outputs, row) << '\n';
  }
}

int run(const Options& options) {
  std::vector<Form> forms;
  size_t count = 0;
  for (Form& form : read_forms(options.table, options.only))
    if (count++ % options.every == 0) forms.push_back(std::move(form));
  if (forms.empty()) throw std::runtime_error("no form in " + options.table + " is selected");
  if (options.mode == Mode::Ptx) {
    std::cout << module_text(forms, 0, forms.size());
    return 0;
  }
  const bool recording = options.mode == Mode::Record;
  Vectors vectors = recording ? Vectors(options.seed.value_or(1)) : Vectors::read(options.file);
  if (options.seed && *options.seed != vectors.seed())
    throw std::runtime_error(options.file + " was recorded with another seed");
  if (options.mode == Mode::Show) {
    show(forms, vectors);
    return 0;
  }

  Runner runner(forms);
  size_t passed = 0;
  for (size_t index = 0; index < forms.size(); ++index) {
    const Form& form = forms[index];
    const Values inputs = make_inputs(form, vectors.seed());
    try {
      const Values got = runner.run(index, inputs);
      if (recording)
        vectors.add(form, inputs, got);
      else
        compare(form, inputs, got, vectors.find(form, inputs));
      ++passed;
    } catch (const std::runtime_error& error) {
      std::cout << "FAIL " << form.line << "\n  " << error.what() << std::endl;
      if (runner.faulted()) {
        std::cout << "The forms after this fault cannot run, and count as failed.\n";
        break;
      }
    }
  }
  if (recording) vectors.write(options.file, runner.device_name());
  std::cout << passed << " passed, " << forms.size() - passed << " failed\n";
  return passed == forms.size() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(parse_options({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
