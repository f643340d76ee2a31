// The matrix's worker for client-go's typed clients. It makes one call for each line on standard input.
// Its argument is the Content-Type that it writes.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

type job []any

var (
	clientset *kubernetes.Clientset
	lastRead  any
)

// method finds, say, RbacV1 by the name rbacv1.
func method(owner reflect.Value, name string) reflect.Value {
	for description, bound := range owner.Methods() {
		if strings.EqualFold(description.Name, name) {
			return bound
		}
	}
	return reflect.Value{}
}

// typedClient returns, say, clientset.AppsV1().Deployments(namespace), or nothing if this release lacks it.
func (j job) typedClient() reflect.Value {
	resource := j[1].(map[string]any)
	group, version := "core", resource["api_version"].(string)
	if name, rest, hasGroup := strings.Cut(version, "/"); hasGroup {
		group, version = strings.Split(name, ".")[0], rest
	}
	ofGroup := method(reflect.ValueOf(clientset), group+version)
	if !ofGroup.IsValid() {
		return ofGroup
	}
	ofResource := method(ofGroup.Call(nil)[0], resource["plural"].(string))
	if !ofResource.IsValid() {
		return ofResource
	}
	if resource["namespace"] == nil {
		return ofResource.Call(nil)[0]
	}
	return ofResource.Call([]reflect.Value{reflect.ValueOf(resource["namespace"])})[0]
}

func (j job) call(name string, arguments ...any) any {
	values := []reflect.Value{reflect.ValueOf(context.Background())}
	for _, argument := range arguments {
		values = append(values, reflect.ValueOf(argument))
	}
	results := method(j.typedClient(), name).Call(values)
	if !results[1].IsNil() {
		panic(results[1].Interface())
	}
	return results[0].Interface()
}

var writes = map[any]string{"replace": "Update", "replace status": "UpdateStatus"}

func (j job) run() []string {
	names := []string{}
	switch j[0] {
	case "connect":
		config := &rest.Config{Host: j[1].(string), BearerToken: j[3].(string), QPS: -1, WarningHandler: rest.NoWarnings{}}
		config.CAFile, config.ContentType = j[2].(string), os.Args[1]
		clientset = kubernetes.NewForConfigOrDie(config)
	case "verbs":
		if j.typedClient().IsValid() {
			names = append(names, "read", "replace")
			if j[1].(map[string]any)["has_status"] == true && method(j.typedClient(), "UpdateStatus").IsValid() {
				names = append(names, "replace status")
			}
		}
	case "get":
		lastRead = j.call("Get", j[2], metav1.GetOptions{})
		names = append(names, lastRead.(metav1.Object).GetName())
	case "replace":
		answer := j.call(writes[j[3]], lastRead, metav1.UpdateOptions{})
		names = append(names, answer.(metav1.Object).GetResourceVersion())
	case "list":
		items, _ := meta.ExtractList(j.call("List", metav1.ListOptions{LabelSelector: j[2].(string)}).(runtime.Object))
		for _, item := range items {
			names = append(names, item.(metav1.Object).GetName())
		}
	case "watch":
		watcher := j.call("Watch", metav1.ListOptions{LabelSelector: j[2].(string)}).(watch.Interface)
		defer watcher.Stop()
		for len(names) < int(j[3].(float64)) {
			names = append(names, (<-watcher.ResultChan()).Object.(metav1.Object).GetName())
		}
	}
	return names
}

func (j job) outcome() (outcome map[string]any) {
	defer func() {
		if failure := recover(); failure != nil {
			outcome = map[string]any{"error": fmt.Sprint(failure)}
		}
	}()
	return map[string]any{"result": j.run()}
}

func main() {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var next job
		if input.Decode(&next) != nil || output.Encode(next.outcome()) != nil {
			return
		}
	}
}
