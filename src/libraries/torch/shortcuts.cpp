// The short way through an operator, for a call like an earlier one: softwarp/pytorch/shortcuts.py
// explains it, and makes the plans. In Python these steps took as long as a small model's products.
#include <cstdint>
#include <new>
#include <span>
#include <vector>

#include "libraries/torch/operators.h"
#include "libraries/torch/python.h"

namespace softwarp::libraries::torch {

// What shortcuts.py lends us. Each kernel keeps it alive.
struct Loans {
  PyObject *tensor_type, *parameter_type, *int_type, *float_type, *list_type, *address_name;
  PyObject *current_device, *current_stream, *default_type, *is_in_mode, *allocate;
  PyObject *views, *add_view;

  // Of PyTorch's C interface, whose handles point to a tensor's address.
  template <class T>
  using Getter = int32_t (*)(const uint64_t* handle, T* value);
  Getter<int64_t> data, rank;
  Getter<const int64_t*> shape, strides;
  Getter<int32_t> type, device;
};

namespace {

Loans loans;

uint64_t number(PyObject* object) { return PyLong_AsUnsignedLongLongMask(object); }

// All that matters of a call, or of a tensor.
class Key {
 public:
  Key() { words_.reserve(64); }

  void add(uint64_t word) { words_.push_back(word); }
  void add(const PyObject* identity) { add(reinterpret_cast<uint64_t>(identity)); }
  Reference bytes(size_t first = 0) const {
    const auto all = std::as_bytes(std::span(words_).subspan(first));
    return own(
        PyBytes_FromStringAndSize(reinterpret_cast<const char*>(all.data()), std::ssize(all)));
  }

  // Gives the value with views for its tensors.
  Reference describe(PyObject* value) {
    const Reference kind = own(PyObject_Type(value));
    if (kind.get() == loans.tensor_type || kind.get() == loans.parameter_type) return view(value);
    add(kind.get());
    if (kind.get() == loans.list_type) {
      const ssize_t size = PyList_Size(value);
      add(size);
      Reference list = own(PyList_New(size));
      for (ssize_t i = 0; i < size; ++i)
        PyList_SetItem(list.get(), i, describe(PyList_GetItem(value, i)).release());
      return list;
    }
    if (kind.get() == loans.int_type) {
      add(number(value));
    } else if (kind.get() != loans.float_type) {
      const ssize_t hash = PyObject_Hash(value);
      if (hash == -1) throw Raised();
      add(hash);
    }
    return share(value);
  }

  Reference view(PyObject* tensor) {
    const uint64_t handle = number(own(PyObject_GetAttr(tensor, loans.address_name)).get());
    const auto get = [&]<class T>(Loans::Getter<T> getter) {
      T value{};
      getter(&handle, &value);
      return value;
    };
    const size_t first = words_.size();
    const int64_t rank = get(loans.rank);
    for (const int64_t word : {rank, int64_t{get(loans.type)}, int64_t{get(loans.device)}})
      add(word);
    for (const int64_t* each : {get(loans.shape), get(loans.strides)})
      words_.insert(words_.end(), each, each + rank);
    add(get(loans.data));
    const Reference name = bytes(first);
    words_.pop_back();  // a plan is for any address
    PyObject* const known = PyDict_GetItem(loans.views, name.get());
    return known != nullptr ? share(known) : call(loans.add_view, name.get(), tensor);
  }

 private:
  std::vector<uint64_t> words_;
};

// The items of the tuple that shortcuts.py calls a Plan.
enum PlanItem : uint8_t { Function, Names, Layouts, Rest, Acquire, Release };

// Holds a stream's lock.
class Turn {
 public:
  explicit Turn(PyObject* plan) : plan_(plan) { call(PyTuple_GetItem(plan, Acquire)); }
  Turn(const Turn&) = delete;
  ~Turn() {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_DecRef(PyObject_CallFunctionObjArgs(PyTuple_GetItem(plan_, Release), nullptr));
    PyErr_Restore(type, value, traceback);
  }

 private:
  PyObject* const plan_;
};

// Null in a capture, and after a fault.
Reference follow(PyObject* plan, int device, uint64_t stream, PyObject* args, PyObject* kwargs) {
  const auto item = [&](PlanItem which, ssize_t i) {
    return PyTuple_GetItem(PyTuple_GetItem(plan, which), i);
  };
  const ssize_t outs = PyTuple_Size(PyTuple_GetItem(plan, Names));
  const ssize_t count = outs + PyTuple_Size(PyTuple_GetItem(plan, Rest));
  const Reference options = own(kwargs != nullptr ? PyDict_Copy(kwargs) : PyDict_New());
  Reference results = own(PyTuple_New(count));
  for (ssize_t i = 0; i < count; ++i) {
    Reference result = i < outs ? own(PyObject_Call(loans.allocate, item(Layouts, i), nullptr))
                                : share(item(Rest, i - outs));
    if (i < outs &&
        PyDict_SetItem(options.get(), item(Names, i), Key().view(result.get()).get()) != 0)
      throw Raised();
    PyTuple_SetItem(results.get(), i, result.release());
  }
  const Turn turn(plan);
  void* const thread = PyEval_SaveThread();
  const int status =
      softwarp_torch_take_turn(device, reinterpret_cast<CUstream>(stream), nullptr, nullptr);
  PyEval_RestoreThread(thread);
  if (status != 0) return nullptr;
  own(PyObject_Call(PyTuple_GetItem(plan, Function), args, options.get()));
  return count == 1 ? share(PyTuple_GetItem(results.get(), 0)) : std::move(results);
}

// `self` holds the plans, and the function for calls that have none or that fail.
Reference run(PyObject* self, PyObject* args, PyObject* kwargs) {
  Key key;
  const Reference device = call(loans.current_device);
  const uint64_t stream = number(call(loans.current_stream, device.get()).get());
  key.add(number(device.get()));
  key.add(stream);
  key.add(call(loans.default_type).get());
  Reference views;
  if (number(call(loans.is_in_mode).get()) == 0) {
    views = own(PyTuple_New(PyTuple_Size(args)));
    for (ssize_t i = 0; i < PyTuple_Size(args); ++i)
      PyTuple_SetItem(views.get(), i, key.describe(PyTuple_GetItem(args, i)).release());
    PyObject *name, *value;
    for (ssize_t place = 0; kwargs != nullptr && PyDict_Next(kwargs, &place, &name, &value) != 0;) {
      key.describe(name);
      key.describe(value);
    }
  }
  const Reference name = key.bytes();
  const Reference plan = share(PyDict_GetItem(PyTuple_GetItem(self, 0), name.get()));
  try {
    if (plan && PyTuple_Size(plan.get()) != 0) {
      if (auto result = follow(plan.get(), static_cast<int>(number(device.get())), stream,
                               views.get(), kwargs))
        return result;
    }
  } catch (const Raised&) {
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw;
    PyErr_Clear();              // the long way knows what it means
    PyDict_Clear(loans.views);  // a kernel that fails may have reshaped one
  }
  const Reference options = kwargs != nullptr ? share(kwargs) : own(PyDict_New());
  return call(PyTuple_GetItem(self, 1), name.get(), args, options.get());
}

PyObject* kernel(PyObject* self, PyObject* args, PyObject* kwargs) {
  try {
    return run(self, args, kwargs).release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] PyObject* softwarp_torch_shortcut(const Loans* lent,
                                                                            PyObject* self) {
  static PyMethodDef definition{"shortcut", kernel};
  loans = *lent;
  return PyCFunction_NewEx(&definition, self, nullptr);
}

}  // namespace softwarp::libraries::torch
