// The little that we use of CPython's stable ABI. The interpreter that loads us defines these.
#pragma once

#include <sys/types.h>

#include <memory>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct PyObject;
struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* args, PyObject* kwargs);
  int flags = 3;  // METH_VARARGS | METH_KEYWORDS
  const char* text = nullptr;
};

#define SOFTWARP_PYTHON [[gnu::weak, gnu::visibility("default")]]
SOFTWARP_PYTHON extern PyObject* PyExc_Exception;
SOFTWARP_PYTHON void Py_IncRef(PyObject*);
SOFTWARP_PYTHON void Py_DecRef(PyObject*);
SOFTWARP_PYTHON PyObject* PyBytes_FromStringAndSize(const char*, ssize_t);
SOFTWARP_PYTHON PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject* self, PyObject* module);
SOFTWARP_PYTHON PyObject* PyDict_New();
SOFTWARP_PYTHON void PyDict_Clear(PyObject*);
SOFTWARP_PYTHON PyObject* PyDict_Copy(PyObject*);
SOFTWARP_PYTHON PyObject* PyDict_GetItem(PyObject*, PyObject* key);
SOFTWARP_PYTHON int PyDict_Next(PyObject*, ssize_t* place, PyObject** key, PyObject** value);
SOFTWARP_PYTHON int PyDict_SetItem(PyObject*, PyObject* key, PyObject* value);
SOFTWARP_PYTHON void PyErr_Clear();
SOFTWARP_PYTHON PyObject* PyErr_NoMemory();
SOFTWARP_PYTHON int PyErr_ExceptionMatches(PyObject*);
SOFTWARP_PYTHON void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
SOFTWARP_PYTHON void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);
SOFTWARP_PYTHON void* PyEval_SaveThread();
SOFTWARP_PYTHON void PyEval_RestoreThread(void*);
SOFTWARP_PYTHON PyObject* PyList_GetItem(PyObject*, ssize_t);
SOFTWARP_PYTHON PyObject* PyList_New(ssize_t);
SOFTWARP_PYTHON int PyList_SetItem(PyObject*, ssize_t, PyObject* stolen);
SOFTWARP_PYTHON ssize_t PyList_Size(PyObject*);
SOFTWARP_PYTHON unsigned long long PyLong_AsUnsignedLongLongMask(PyObject*);
SOFTWARP_PYTHON PyObject* PyObject_Call(PyObject*, PyObject* args, PyObject* kwargs);
SOFTWARP_PYTHON PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
SOFTWARP_PYTHON PyObject* PyObject_GetAttr(PyObject*, PyObject* name);
SOFTWARP_PYTHON ssize_t PyObject_Hash(PyObject*);
SOFTWARP_PYTHON PyObject* PyObject_Type(PyObject*);
SOFTWARP_PYTHON PyObject* PyTuple_GetItem(PyObject*, ssize_t);
SOFTWARP_PYTHON PyObject* PyTuple_New(ssize_t);
SOFTWARP_PYTHON int PyTuple_SetItem(PyObject*, ssize_t, PyObject* stolen);
SOFTWARP_PYTHON ssize_t PyTuple_Size(PyObject*);
#undef SOFTWARP_PYTHON
}
// NOLINTEND(readability-identifier-naming)

namespace softwarp::libraries::torch {

// Python has an exception set.
struct Raised {};

struct GiveUp {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Reference = std::unique_ptr<PyObject, GiveUp>;

// For what a function of Python's returns.
inline Reference own(PyObject* object) {
  if (object == nullptr) throw Raised();
  return Reference(object);
}

inline Reference share(PyObject* object) {
  Py_IncRef(object);
  return Reference(object);
}

template <class... Objects>
Reference call(PyObject* function, Objects*... arguments) {
  return own(PyObject_CallFunctionObjArgs(function, arguments..., nullptr));
}

}  // namespace softwarp::libraries::torch
